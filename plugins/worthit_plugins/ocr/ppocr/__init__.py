"""PaddlePaddle's PP-OCR detector and recogniser (Apache 2.0) as stages, run by ONNX Runtime."""
