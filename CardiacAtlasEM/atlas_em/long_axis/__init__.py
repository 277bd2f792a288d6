"""The two- and four-chamber views: telling them from other cines, and labelling the LV and the atria in them."""
