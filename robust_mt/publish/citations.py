"""The papers whose methods a run used."""

from typing import Any

from robust_mt.noise.loading import PAPER
from robust_mt.publish.scrub import noise_names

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


def citations(kinds: list[dict[str, Any]]) -> list[str]:
    """BibTeX entries. A stage uses Miao et al. if it has their noise, their curriculum or their switching."""
    cited = []
    for kind in kinds:
        noises = set(noise_names(kind.get("noise", "paper")))
        if "advgen" in noises:
            cited.append(ADVGEN)
        elif "switchout" in noises:
            cited.append(SWITCHOUT)
        elif "noised" in kind.get("objective", "noised") and (
            noises & {*PAPER, "subword"} or kind.get("noise_schedule") == "curriculum" or len(kinds) > 1
        ):
            cited.append(DATA_SWITCH)
    return list(dict.fromkeys(cited))
