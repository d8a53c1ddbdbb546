"""Rules, networks, Python and ONNX adapters, saving and loading."""
