"""TF-IDF of words and pairs with logistic regression, used as `predict` and `serve` are.

Usage: sklearn_pipeline.py fit MODEL NODES.csv | predict MODEL NEW.csv OUT.csv | serve MODEL PORT
Each command imports only what it needs.
"""

import sys
from typing import Any

import joblib


def texts_of(table: Any) -> list[str]:
    columns = [table[name].fillna("").tolist() for name in table if name not in ("id", "label")]
    return list(map(" ".join, zip(*columns, strict=True)))


def fit(model_file: str, source: str) -> None:
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    table = pd.read_csv(source, dtype=str).dropna(subset="label")
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    pipeline = make_pipeline(vectorizer, LogisticRegression(C=10, max_iter=30))
    joblib.dump(pipeline.fit(texts_of(table), table.label.to_numpy(object)), model_file)


def predict(model_file: str, source: str, out: str) -> None:
    import pandas as pd

    pipeline, table = joblib.load(model_file), pd.read_csv(source, dtype=str)
    probabilities = pipeline.predict_proba(texts_of(table)).astype("float32")
    labels = pipeline.classes_[probabilities.argmax(axis=1)]
    answers = pd.DataFrame({"id": table.id, "label": labels, "confidence": probabilities.max(axis=1)})
    answers.join(pd.DataFrame(probabilities, columns=pipeline.classes_).add_prefix("p_")).to_csv(
        out, index=False
    )


def serve(model_file: str, port: str) -> None:
    import uvicorn
    from fastapi import FastAPI
    from pydantic import BaseModel

    class Request(BaseModel):
        instances: list[dict[str, str]]

    pipeline, app = joblib.load(model_file), FastAPI()

    # Quicker than a plain function, which FastAPI would hand to a thread.
    @app.post("/v1/models/papers:predict")
    async def answer(request: Request) -> dict:
        rows = pipeline.predict_proba([" ".join(row.values()) for row in request.instances])
        labelled = [{"label": pipeline.classes_[row.argmax()], "probabilities": row.tolist()} for row in rows]
        return {"predictions": labelled}

    as_ours = {"access_log": False, "proxy_headers": False, "server_header": False, "lifespan": "off"}
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning", **as_ours)


if __name__ == "__main__":
    {"fit": fit, "predict": predict, "serve": serve}[sys.argv[1]](*sys.argv[2:])
