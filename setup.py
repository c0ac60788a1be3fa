from setuptools import find_packages, setup

REQUIRED = [
    # These three work only together: later releases of apache-tvm-ffi crash with this TVM.
    "apache-tvm==0.27.0.post1",
    "apache-tvm-ffi==0.1.14.post1",
    "apache-tvm-ffi-orcjit==0.1.3",
    "av>=17.1",
    "click>=8.2",
    "matplotlib>=3.7",
    "numba>=0.60",
    "numpy>=1.23",
    "opencv-python-headless>=4.10",
    "pillow>=11.3",
    "safetensors>=0.5",
    "scipy>=1.10",
    "tomli>=2; python_version < '3.11'",
    "tqdm>=4.66",
]
TRAIN = [
    "mxnet==1.9.1",
    "numpy<1.24",
    # Later releases require opencv-python, which overwrites the headless cv2 with one that needs libGL. Their
    # backbones and ImageNet weights are the same as this one's.
    "gluoncv==0.8.0",
    "huggingface-hub>=0.30",
    "threadpoolctl>=3",
]
# On a later Python, pip would fail halfway through compiling the old NumPy. This way get_model says what is needed.
TRAIN = [f"{requirement}; python_version < '3.12'" for requirement in TRAIN]
HEIC = ["pillow-heif>=1"]
TORCH = [*TRAIN, "torch>=2.4"]
PEERS = ["onnxruntime>=1.18"]
TEST = [
    "hypothesis>=6.100",
    "nvidia-cuda-nvrtc-cu12==12.9.86; sys_platform == 'linux'",
    "pytest>=8.2",
    "pytest-xdist>=3.5",
    "scikit-image>=0.22",
    *HEIC,
    *PEERS,
]
LINT = ["mypy==2.5.0", "ruff==0.17.8"]

setup(
    name="gluonface",
    version="0.1.0",
    description="Face detection with five landmarks: PyramidKey in Gluon, compiled by TVM, and a Viola-Jones cascade",
    license="Apache-2.0 for the code; the trained weights are for non-commercial use (see NOTICE)",
    license_files=["LICENSE", "NOTICE"],
    python_requires=">=3.10",
    packages=find_packages(include=["gluonface", "gluonface.*"]),
    package_data={"gluonface": ["py.typed", "weights/*.safetensors", "**/*.c", "**/*.h"]},
    install_requires=REQUIRED,
    extras_require={"train": TRAIN, "torch": TORCH, "heic": HEIC, "peers": PEERS, "test": TEST, "lint": LINT},
    entry_points={"console_scripts": ["gluonface = gluonface.cli.main:main"]},
)
