"""ImageNet backbones from timm: their weights, their PyTorch wrapper and their export."""
