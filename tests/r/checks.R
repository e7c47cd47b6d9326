# Writes checks.json, for tests/glm/checks/. Run `Rscript checks.R k401k.csv` in this folder, where
# the file holds the table k401k of the package wooldridge.
library(MASS)
library(sandwich)
library(splines)
library(statmod)

tight <- glm.control(1e-14, 200)
# statmod's residuals, with each uniform draw at the lower or at the upper end of its interval.
bounds <- function(qres, fit) {
  at <- function(end) {
    environment(qres) <- list2env(list(runif = function(n, min, max) list(min, max)[[end]]))
    pmin(pmax(unname(qres(fit)), -99), 99)
  }
  list(lower = head(at(1), 25), upper = head(at(2), 25))
}
estimates <- function(fit, covariance = vcov(fit)) {
  list(params = unname(coef(fit)), bse = unname(sqrt(diag(covariance))), deviance = deviance(fit))
}
plain <- function(table) data.frame(lapply(table, function(x) if (is.factor(x)) paste(x) else x))

claims <- glm(Claims ~ Group + Age + offset(log(Holders)), poisson, plain(Insurance), control = tight)
days <- glm.nb(Days ~ Eth + Age, quine, control = glm.control(1e-12, 200))
cases <- glm(cbind(ncases, ncontrols) ~ alcgp, binomial, plain(esoph), control = tight)
volume <- glm(Volume ~ log(Girth), Gamma("log"), trees, weights = Height, control = tight)
timber <- glm(Volume ~ log(Girth), inverse.gaussian("log"), trees, control = tight)

train <- birthwt[c(TRUE, FALSE), ]
test <- birthwt[c(FALSE, TRUE), ]
low <- glm(low ~ ns(lwt, 3) + factor(race) + smoke, binomial, train, control = tight)
risk <- predict(low, test, type = "response")
ranks <- rank(risk)[test$low == 1]
auc <- (mean(ranks) - (length(ranks) + 1) / 2) / sum(test$low == 0)

plans <- read.csv(commandArgs(TRUE)[1])
shares <- glm(prate / 100 ~ mrate + ltotemp + age + sole, quasibinomial, plans, control = tight)
difference <- glm(low ~ smoke + ui + ht, binomial("identity"), birthwt, control = tight)

jsonlite::write_json(list(
  poisson = bounds(qres.pois, claims),
  negative_binomial = bounds(qres.nbinom, days),
  binomial = bounds(qres.binom, cases),
  gamma = unname(qresid(volume)),
  inverse_gaussian = unname(qresid(timber, summary(timber)$dispersion)), # Pearson's estimate
  held_out = list(
    llf = sum(dbinom(test$low, 1, risk, log = TRUE)),
    auc = auc,
    calibration_slope = unname(coef(glm(test$low ~ qlogis(risk), binomial, control = tight))[2]),
    observed_to_expected = sum(test$low) / sum(risk)
  ),
  quasibinomial = estimates(shares),
  fractional_logit = estimates(shares, sandwich(shares)),
  risk_difference = estimates(difference),
  robust_risk_difference = estimates(difference, sandwich(difference))
), "checks.json", auto_unbox = TRUE, digits = 11)
