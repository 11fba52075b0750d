"""What a scan gathers about each feature. Each file has one `Summary`, on top of its kernels."""
