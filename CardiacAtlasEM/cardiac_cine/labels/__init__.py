"""What is read off labels: the meaning of their values, the valves, outlines, surfaces and the papillary muscles."""
