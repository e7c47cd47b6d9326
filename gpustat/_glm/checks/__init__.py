"""Checking a fit or a posterior against outcomes: scores, quantile residuals, lift, calibration."""
