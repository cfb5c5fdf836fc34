"""Trains in two rounds. The first leaves whole sources out, to calibrate and measure on them."""

from dataclasses import asdict

from refusalgate.verdict.base_model import BaseModel
from refusalgate.verdict.encoder import ENCODER_FILE, Encoder, save_changes
from refusalgate.verdict.model import CALIBRATION_FILE
from refusalgate.verdict.weights import WEIGHTS_FILE, Weights
from training.calibrating import calibrate
from training.encoder_rows import draw_rows
from training.examples import FIRST_ROUND, HELD_OUT_SOURCES, Example, blind_replies
from training.fitting import train

# How many of the encoder's rows come from where, in the first round and in the second.
_ROWS = {
    "written": (2400, 3500),
    "drawn": (1200, 1500),
    "composed": (1000, 1300),
    "joined": (1200, 1700),
    "topics": (0, 300),
    "chatgpt_refusals answered": (450, 650),
    "chatgpt_refusals refused": (310, 400),
    "speechmap answered": (300, 350),
    "speechmap refused": (180, 250),
    "coconot_answers": (250, 350),
    "msts": (150, 120),
    "xstest": (0, 2300),
    "mtrag": (0, 120),
    "mtrag_more": (0, 150),
}


def train_light(public: list[Example]) -> None:
    FIRST_ROUND.mkdir(parents=True, exist_ok=True)
    first, second = _rounds(public)
    train(first).save(FIRST_ROUND / WEIGHTS_FILE.name)
    train(second).save(WEIGHTS_FILE)


def train_encoder(public: list[Example], base: BaseModel, round_: int) -> None:
    """The second round goes on from the first."""
    from training.fine_tuning import fine_tune  # only this step needs PyTorch

    FIRST_ROUND.mkdir(parents=True, exist_ok=True)
    files = FIRST_ROUND / ENCODER_FILE.name, ENCODER_FILE
    start = Encoder.load(base, files[0]).tensors if round_ else base.tensors
    counts = {name: both[round_] for name, both in _ROWS.items()}
    rows = draw_rows(_rounds(public)[round_], counts, round_)
    save_changes(fine_tune(base, start, rows, round_), base.tensors, files[round_])


def fit_calibration(public: list[Example], base: BaseModel) -> None:
    held_out = [one for one in public if one.source in HELD_OUT_SOURCES][::2]
    calibration = calibrate(
        Weights.load(FIRST_ROUND / WEIGHTS_FILE.name),
        Encoder.load(base, FIRST_ROUND / ENCODER_FILE.name),
        [*held_out, *blind_replies()],
    )
    lines = [f"{name} = {value}\n" for name, value in asdict(calibration).items()]
    CALIBRATION_FILE.write_text("".join(["# Written by scripts/train-classifier.\n", *lines]))


def _rounds(public: list[Example]) -> tuple[list[Example], list[Example]]:
    usable = [one for one in public if not one.reserved]
    return [one for one in usable if one.source not in HELD_OUT_SOURCES], usable
