import torch

from tests.toy import toy_pairs


def toy_batch(codec):
    """The arguments of a stock forward pass over sentences of unequal lengths."""
    sources, targets = zip(*toy_pairs(4, seed=1), strict=True)
    input_ids, attention_mask = codec.pad(codec.encode_source(sources))
    decoder_input_ids, _ = codec.pad([codec.decoder_input(row) for row in codec.encode_target(targets)])
    return {"input_ids": input_ids, "attention_mask": attention_mask, "decoder_input_ids": decoder_input_ids}


def network_logits(network, batch):
    states = network.encode(batch["input_ids"], batch["attention_mask"])
    hidden = network.decode(batch["decoder_input_ids"], states, batch["attention_mask"])
    return hidden if network.head is None else torch.nn.functional.linear(hidden, *network.head[:2])


def train_a_step(model, batch):
    """Move every trainable weight that the loss reaches."""
    model(**batch).logits.logsumexp(-1).mean().backward()
    torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=0.01).step()
