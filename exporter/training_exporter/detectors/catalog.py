"""Every detector that reads roles or histograms. A new one is a module and a line here."""

from training_exporter.detectors.base import Detector
from training_exporter.detectors.blow_up import BlownFromTheStart, BlowUp
from training_exporter.detectors.collapse import LossCollapse, MissingLoss, NoGradient
from training_exporter.detectors.early_divergence import EarlyDivergence
from training_exporter.detectors.explosion import HistogramExplosion, NormExplosion, NormNotFinite
from training_exporter.detectors.learning_rate import JumpingRate, ZeroRate
from training_exporter.detectors.not_finite import LossNotFinite
from training_exporter.detectors.oscillation import LossOscillation
from training_exporter.detectors.overfitting import Overfitting
from training_exporter.detectors.overflow import ScaleCollapse
from training_exporter.detectors.plateau import LossPlateau
from training_exporter.detectors.reward import RewardCollapse
from training_exporter.detectors.rise import LossRise
from training_exporter.detectors.slowdown import Slowdown
from training_exporter.detectors.vanishing import HistogramVanishing, NormVanishing
from training_exporter.detectors.weights import FrozenWeights, WeightGrowth

DETECTORS: tuple[type[Detector], ...] = (
    LossRise,
    EarlyDivergence,
    BlowUp,
    BlownFromTheStart,
    RewardCollapse,
    LossNotFinite,
    LossCollapse,
    NoGradient,
    MissingLoss,
    NormExplosion,
    NormNotFinite,
    HistogramExplosion,
    ScaleCollapse,
    NormVanishing,
    HistogramVanishing,
    FrozenWeights,
    WeightGrowth,
    LossOscillation,
    LossPlateau,
    Overfitting,
    ZeroRate,
    JumpingRate,
    Slowdown,
)
