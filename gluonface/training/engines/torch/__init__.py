"""Forward and backward passes in PyTorch, for GPUs that MXNet does not support."""
