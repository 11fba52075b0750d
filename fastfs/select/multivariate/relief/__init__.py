"""ReliefF on data of any size: find each sample's neighbours, then score features against them."""
