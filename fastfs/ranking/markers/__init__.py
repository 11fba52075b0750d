"""Each class against the rest or a reference, in our form and in scanpy's."""
