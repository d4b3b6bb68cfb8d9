"""The seeded training of the shipped weights, on audio that no benchmark measures."""
