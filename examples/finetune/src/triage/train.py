"""Fine-tunes the classifier, which takes seconds on a CPU."""

import argparse

import torch

from triage.model import Classifier
from triage.samples import SAMPLES

STEPS = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", help="the folder for the trained model")
    parser.add_argument(
        "--base",
        default="sentence-transformers/all-MiniLM-L6-v2",
        help="the model to start from: its name on the Hugging Face Hub, or a folder",
    )
    arguments = parser.parse_args()

    torch.manual_seed(0)
    classifier = Classifier(arguments.base, id2label=dict(enumerate(SAMPLES)))
    network = classifier.network.train()
    lines = [line for group in SAMPLES.values() for line in group]
    labels = [label for label, group in enumerate(SAMPLES.values()) for _ in group]
    targets = torch.tensor(labels, device=network.device)
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-4)
    for step in range(1, STEPS + 1):
        loss = torch.nn.functional.cross_entropy(classifier.logits(lines), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            print(f"step {step} loss {loss.item():.3f}")
    classifier.save(arguments.output)
