from setuptools import setup

NAME = "softgate_ros"

setup(
    name=NAME,
    version="0.1.0",
    description="Softgate's gate as a node that watches a robot's topics and publishes diagnostics.",
    license="MIT",
    packages=[NAME],
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/config", ["config/monitor.yaml"]),
        (f"share/{NAME}/launch", ["launch/monitor.launch.py"]),
    ],
    entry_points={"console_scripts": [f"monitor = {NAME}.node:main"]},
)
