"""The papers whose methods a run used."""

from typing import Any

from robust_mt.noise.loading import PAPER, part_names
from robust_mt.publish.run import is_noised

DATA_SWITCH = """@inproceedings{miao2022towards,
  title = {Towards Robust Neural Machine Translation with Iterative Scheduled Data-Switch Training},
  author = {Miao, Zhongjian and Li, Xiang and Kang, Liyan and Zhang, Wen and Zhou, Chulun and
            Chen, Yidong and Wang, Bin and Zhang, Min and Su, Jinsong},
  booktitle = {Proceedings of COLING},
  year = {2022}
}"""
ADVGEN = """@inproceedings{cheng2019robust,
  title = {Robust Neural Machine Translation with Doubly Adversarial Inputs},
  author = {Cheng, Yong and Jiang, Lu and Macherey, Wolfgang},
  booktitle = {Proceedings of ACL},
  year = {2019}
}"""
SWITCHOUT = """@inproceedings{wang2018switchout,
  title = {{SwitchOut}: an Efficient Data Augmentation Algorithm for Neural Machine Translation},
  author = {Wang, Xinyi and Pham, Hieu and Dai, Zihang and Neubig, Graham},
  booktitle = {Proceedings of EMNLP},
  year = {2018}
}"""
ADVST = """@inproceedings{cheng2018towards,
  title = {Towards Robust Neural Machine Translation},
  author = {Cheng, Yong and Tu, Zhaopeng and Meng, Fandong and Zhai, Junjie and Liu, Yang},
  booktitle = {Proceedings of ACL},
  year = {2018}
}"""


def citations(kinds: list[dict[str, Any]]) -> list[str]:
    """BibTeX entries. A run uses Miao et al. if it switches objectives, or has their noise or curriculum."""
    cited = [DATA_SWITCH] * (len({kind.get("objective") for kind in kinds}) > 1)
    for kind in filter(is_noised, kinds):
        noises = set(part_names(kind.get("noise", "paper")))
        if "advgen" in noises:
            cited.append(ADVGEN)
        elif noises & {"similar-tokens", "gaussian"} or "invariance" in kind.get("objective", ""):
            cited.append(ADVST)
        elif "switchout" in noises:
            cited.append(SWITCHOUT)
        elif noises & {*PAPER, "subword"} or kind.get("noise_schedule") == "curriculum":
            cited.append(DATA_SWITCH)
    return list(dict.fromkeys(cited))
