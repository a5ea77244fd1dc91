"""A sentence encoder with a head that has one class for each cause."""

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer


class Classifier:
    def __init__(self, name_or_folder: str, **config: object) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(name_or_folder)
        self.network = AutoModelForSequenceClassification.from_pretrained(name_or_folder, **config)
        self.network.to("cuda" if torch.cuda.is_available() else "cpu")

    def logits(self, lines: list[str]) -> torch.Tensor:
        batch = self.tokenizer(lines, padding=True, truncation=True, return_tensors="pt")
        return self.network(**batch.to(self.network.device)).logits

    @torch.inference_mode()
    def cause_of(self, line: str) -> str:
        return self.network.config.id2label[self.logits([line]).argmax().item()]

    def save(self, folder: str) -> None:
        self.tokenizer.save_pretrained(folder)
        self.network.save_pretrained(folder)
