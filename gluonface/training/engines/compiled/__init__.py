"""Forward and backward passes on a CPU, as lists of calls to the kernels of `gluonface.compiler.gradients`."""
