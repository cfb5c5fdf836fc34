"""The settings in playwright.config.py."""

from refusalgate.config.access import Access, Account, FromEnv
from refusalgate.config.classifier import ClassifierSettings, JudgeSettings
from refusalgate.config.gate import GateSettings
from refusalgate.config.mining import MiningSettings
from refusalgate.config.settings import CONFIG_FILE, Config, find_config, load_config
from refusalgate.config.ui import UI

__all__ = [
    "CONFIG_FILE",
    "UI",
    "Access",
    "Account",
    "ClassifierSettings",
    "Config",
    "FromEnv",
    "GateSettings",
    "JudgeSettings",
    "MiningSettings",
    "find_config",
    "load_config",
]
