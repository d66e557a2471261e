"""Model loaders and the ONNX, torch and rule runtimes."""
