"""The comparison methods, one to a file. A line here registers one, in the order of the tables."""

from zslkit.methods.baselines.svm import SVM as SVM  # noqa: I001
from zslkit.methods.baselines.eszsl import ESZSL as ESZSL
from zslkit.methods.baselines.sae import SAE as SAE
from zslkit.methods.baselines.gfzsl import GFZSL as GFZSL
from zslkit.methods.baselines.sync import SYNC as SYNC
from zslkit.methods.baselines.conse import ConSE as ConSE
from zslkit.methods.baselines.dap import DAP as DAP
from zslkit.methods.baselines.devise import DeViSE as DeViSE
from zslkit.methods.baselines.ale import ALE as ALE
from zslkit.methods.baselines.sje import SJE as SJE
from zslkit.methods.baselines.latem import LATEM as LATEM
from zslkit.methods.baselines.cmt import CMT as CMT
from zslkit.methods.baselines.cn_zsl import CNZSL as CNZSL
from zslkit.methods.baselines.e_pgn import EPGN as EPGN
from zslkit.methods.baselines.cvae import CVAE as CVAE
from zslkit.methods.baselines.f_clswgan import FCLSWGAN as FCLSWGAN
from zslkit.methods.baselines.cada_vae import CADAVAE as CADAVAE
from zslkit.methods.baselines.tstd import TSTD as TSTD
from zslkit.methods.baselines.dmap import DMaP as DMaP
from zslkit.methods.baselines.zsl_ada import ZSLADA as ZSLADA
from zslkit.methods.baselines.clip import CLIP as CLIP
from zslkit.methods.baselines.tip_adapter import TipAdapter as TipAdapter
from zslkit.methods.baselines.gda import GDA as GDA
from zslkit.methods.baselines.transclip import TransCLIP as TransCLIP

__all__ = [name for name in list(vars()) if name[0].isupper()]
