"""Operations on plain arrays: windows, interpolation, rays and masks."""
