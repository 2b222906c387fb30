"""The methods that the papers compare themselves with, one to a file."""

from zslkit.methods.baselines.ale import ALE
from zslkit.methods.baselines.cada_vae import CADAVAE
from zslkit.methods.baselines.cmt import CMT
from zslkit.methods.baselines.cn_zsl import CNZSL
from zslkit.methods.baselines.conse import ConSE
from zslkit.methods.baselines.cvae import CVAE
from zslkit.methods.baselines.dap import DAP
from zslkit.methods.baselines.devise import DeViSE
from zslkit.methods.baselines.eszsl import ESZSL
from zslkit.methods.baselines.f_clswgan import FCLSWGAN
from zslkit.methods.baselines.gfzsl import GFZSL
from zslkit.methods.baselines.latem import LATEM
from zslkit.methods.baselines.sae import SAE
from zslkit.methods.baselines.sje import SJE
from zslkit.methods.baselines.svm import SVM
from zslkit.methods.baselines.sync import SYNC

__all__ = [
    "ALE",
    "CADAVAE",
    "CMT",
    "CNZSL",
    "CVAE",
    "DAP",
    "ESZSL",
    "FCLSWGAN",
    "GFZSL",
    "LATEM",
    "SAE",
    "SJE",
    "SVM",
    "SYNC",
    "ConSE",
    "DeViSE",
]
