"""Fine-tune Hugging Face translation models to cope with what people really type."""

__version__ = "0.1.0"
