"""Answers `GET /cause?line=...` with the model in the folder `model`."""

from fastapi import FastAPI

from triage.model import Classifier

app = FastAPI()
# With the slash, a missing folder is an error and not a name to look up on the Hub.
classifier = Classifier("./model")


@app.get("/cause")
def cause(line: str) -> str:
    return classifier.cause_of(line)
