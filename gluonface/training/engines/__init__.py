"""What runs the forward and backward passes of a training step: MXNet, kernels compiled by TVM, or PyTorch."""
