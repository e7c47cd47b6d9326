"""Who saw a doctor? A logistic regression on the RAND Health Insurance Experiment.

The data are in the public domain, and come with statsmodels.
"""

import time

from statsmodels.datasets import randhie

import gpustat as gs

data = randhie.load_pandas().data
X, saw_doctor = data.drop(columns="mdvis"), data["mdvis"] > 0

# A model this small would stay on the CPU, but an array shows which device is the default.
model = gs.GLM(X, saw_doctor, family="binomial", device=gs.zeros(1).device)
print(f"Device: {model.device}")

fit = model.fit()
print(f"\n{fit.summary()}\n")

start = time.perf_counter()
posterior = model.sample(seed=1)
print(f"\nPosterior, 4 chains of 1,000 draws, in {time.perf_counter() - start:.1f} s")
print(posterior.summary())
