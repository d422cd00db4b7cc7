"""What a folder from `herakit import shop` calls. This name stays, wherever the code behind it moves."""

from herakit.environments.shop_import.folder import load

__all__ = ["load"]
