from .server import serve_model as serve_model
