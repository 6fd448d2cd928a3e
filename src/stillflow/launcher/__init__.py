"""Makes `import tensorflow` give Stillflow. Every Python that a program starts loads this: keep it light."""
