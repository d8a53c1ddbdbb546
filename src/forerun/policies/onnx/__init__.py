"""ONNX files: run as candidates, and written from controllers."""
