"""Export of torch networks to ONNX, with int8 quantisation."""
