"""What training changes: primitives, Gaussians and their motion, in PyTorch."""
