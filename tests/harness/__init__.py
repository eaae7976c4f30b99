"""What the tests share: the built programs, processes that are talked to, and front ends."""
