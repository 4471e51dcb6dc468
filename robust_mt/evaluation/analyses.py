"""The analyses of Miao et al. (2022): how far noise moves a sentence's encoding, and model confidence."""

from random import Random
from typing import Any

import numpy as np
import torch

from robust_mt.data.batching import cut_batches
from robust_mt.evaluation.conditions import EvalSet
from robust_mt.losses.state_terms import masked_mean
from robust_mt.models import Translator
from robust_mt.models.inference import inference

SAMPLE_SIZE = 200
BATCH_TOKENS = 1024


def read_sentences(
    translator: Translator, sources: list[list[int]], targets: list[list[int]]
) -> tuple[np.ndarray, np.ndarray]:
    """Each source's mean encoder output, and the log-likelihood of its target if there are targets."""
    codec, network, device = translator.codec, translator.network, translator.model.device
    lengths = [max(len(source), len(targets[i]) if targets else 0) for i, source in enumerate(sources)]
    order = sorted(range(len(sources)), key=lengths.__getitem__)
    means, likelihoods = [], []
    for batch in cut_batches([lengths[i] for i in order], BATCH_TOKENS):
        ids, mask = (tensor.to(device) for tensor in codec.pad([sources[i] for i in order[batch]]))
        states = network.encode(ids, mask)
        means += masked_mean(states.float(), mask[..., None]).tolist()
        if targets:
            labels = [targets[i] for i in order[batch]]
            inputs = codec.pad([codec.decoder_input(label) for label in labels])[0].to(device)
            # Language tags are forced, not predicted, so only the text and its end token count.
            before, after = codec.target_specials
            scored = [
                [-100] * before + ids[before : len(ids) - after + 1] + [-100] * (after - 1) for ids in labels
            ]
            logits = translator.model(
                encoder_outputs=(states,), attention_mask=mask, decoder_input_ids=inputs, use_cache=False
            ).logits
            wanted = codec.pad(scored, -100)[0].to(device)
            losses = torch.nn.functional.cross_entropy(
                logits.flatten(0, 1).float(), wanted.flatten(), reduction="none"
            )
            likelihoods += (-losses.view_as(wanted).sum(dim=1)).tolist()
    back = np.argsort(order)
    return np.array(means)[back], np.array(likelihoods)[back] if targets else np.empty(0)


def principal_components(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.svd(centred, full_matrices=False).Vh[:2].T


def analyse(translator: Translator, test: EvalSet, precision: str, seed: int) -> dict[str, Any] | None:
    """Compare both views of a sample of the sentences that noise changed. None if there are under two.

    The noise is the test set's real noise, or else the first kind at the highest ratio.
    """
    noisy = [each for each in test.conditions if each.clean]
    if not noisy:
        return None
    condition = [each for each in noisy if each.noise == noisy[0].noise][-1]
    codec, clean, references = translator.codec, (test.twin or test).sources, test.references
    changed = [i for i, source in enumerate(condition.sources) if source != clean[i]]
    sample = sorted(Random(seed).sample(changed, min(len(changed), SAMPLE_SIZE)))
    if not sample:
        return None
    columns = [codec.encode_source([texts[i] for i in sample]) for texts in (clean, condition.sources)]
    columns += [codec.encode_target([texts[i] for i in sample]) for texts in references[:1]]
    rows = [row for row in zip(*columns, strict=True) if max(map(len, row)) <= codec.max_length]
    if len(rows) < 2:
        return None
    sources = [row[view] for view in (0, 1) for row in rows]
    with inference(translator.model, precision):
        means, likelihoods = read_sentences(translator, sources, [row[2] for row in rows if references] * 2)
    if not (np.isfinite(means).all() and np.isfinite(likelihoods).all()):
        return None
    clean_means, noisy_means = np.split(means, 2)
    distances = np.linalg.norm(clean_means - noisy_means, axis=1)
    # The root mean square distance between two different clean sentences. It tells a model that ignores noise
    # from one whose representations have merely shrunk.
    scale = float(np.sqrt(2 * clean_means.var(axis=0, ddof=1).sum()))
    confidence = [float(view.mean()) if references else None for view in np.split(likelihoods, 2)]
    points = np.split(principal_components(means).round(4), 2)
    return {
        "test": test.name,
        "noise": condition.noise,
        "ratio": condition.ratio,
        "sentences": len(rows),
        "ssr_distance": float(distances.mean()),
        "ssr_relative": float(distances.mean()) / scale if scale > 1e-6 else None,
        "confidence_clean": confidence[0],
        "confidence_noisy": confidence[1],
        "distances": distances.round(4).tolist(),
        "pca": {"clean": points[0].tolist(), "noisy": points[1].tolist()},
    }
