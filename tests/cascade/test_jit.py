from gluonface.cascade.jit import compile_kernel


def test_a_kernel_without_a_cache_directory_still_runs():
    namespace = {}
    exec("def double(value): return 2 * value", namespace)  # no source file, so Numba finds no cache directory
    assert compile_kernel()(namespace["double"])(21) == 42
