"""Operations on plain arrays: windows, interpolation, rays, masks and surfaces."""
