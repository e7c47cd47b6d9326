# Writes reading.json: R's tests of terms, profile intervals and contrasts on real data. Run
# `Rscript reading.R` in this folder. tests/support/reading.py makes the same fits.
suppressMessages({
  library(car)
  library(emmeans)
  library(lmerTest)
  library(MASS)
  library(nnet)
  library(sandwich)
})

tight <- glm.control(1e-14, 100)
loose <- glm.control(1e-10, 100)  # with less, glm misses aliased columns
birthwt$race <- factor(birthwt$race)
cbpp <- lme4::cbpp
for (name in c("Infl", "Type", "Cont")) housing[[name]] <- factor(as.character(housing[[name]]))
quine <- transform(quine, Group = interaction(Eth, Sex, Lrn))
chicks <- as.data.frame(ChickWeight)
chicks$Chick <- factor(as.character(chicks$Chick))

logit <- glm(low ~ age + lwt + race * smoke + ht, binomial, birthwt, control = tight)
cloglog <- update(logit, family = binomial("cloglog"))
claims <- glm(Claims ~ District + Group + Age + offset(log(Holders)), poisson,
              transform(Insurance, Group = factor(Group, ordered = FALSE),
                        Age = factor(Age, ordered = FALSE)), control = tight)
quasi <- glm(Days ~ Eth + Sex + Age * Lrn, quasipoisson, quine, control = tight)  # one cell is empty
negbin <- glm.nb(Days ~ Eth + Sex + Age * Lrn, quine, control = glm.control(1e-12, 100))
gamma <- glm(Volume ~ Girth * Height, Gamma("log"), trees, control = tight)
linear <- lm(mpg ~ factor(cyl) * wt + hp, mtcars)
nested <- glm(Days ~ Eth + Group + Age, poisson, quine, control = loose)  # Group explains Eth
ordinal <- polr(Sat ~ Infl * Cont + Type, housing, Freq, Hess = TRUE, control = list(reltol = 1e-15))
classes <- multinom(Sat ~ Infl * Cont + Type, housing, Freq, trace = FALSE, reltol = 1e-15)
growth <- lmer(weight ~ Time * Diet + (1 | Chick), chicks)
herds <- lme4::glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial,
                     control = lme4::glmerControl(tolPwrss = 1e-13))

tests <- function(table, statistic) {
  table <- table[rownames(table) != "Residuals", ]
  list(statistic = table[[statistic]], df = table$Df, pvalue = table[[ncol(table)]])
}
# confint interpolates between the points of a profile, so those are put close together.
ends <- function(fit) {
  table <- suppressMessages(confint(profile(fit, alpha = 0.0125, del = 0.02, maxsteps = 200)))
  list(names = rownames(table), bounds = unname(table))
}
estimates <- function(table) {
  table <- summary(table, infer = TRUE, adjust = "none")
  columns <- grep("estimate|ratio$|^SE|LCL|UCL|\\.CL|p.value", names(table), value = TRUE)
  unname(as.matrix(table[setdiff(columns, c("t.ratio", "z.ratio"))]))
}
# lmerTest's own type II tests are of other hypotheses, so its df are taken for those of car.
satterthwaite <- function(own, outer) {
  v <- as.matrix(vcov(growth))
  rows <- diag(nrow(v))[own, , drop = FALSE]
  if (length(outer)) rows[, outer] <- -v[own, outer] %*% solve(v[outer, outer])
  contest(growth, rows)$DenDF
}
robust <- vcovHC(logit, "HC1")

jsonlite::write_json(list(
  anova = list(
    logit = tests(Anova(logit), "LR Chisq"),
    logit_F = tests(Anova(logit, test = "F"), "F value"),
    logit_Wald = tests(Anova(logit, test = "Wald"), "Chisq"),
    robust = tests(Anova(logit, test = "Wald", vcov. = robust), "Chisq"),
    claims = tests(Anova(claims), "LR Chisq"),
    quasi = tests(Anova(quasi, test = "F"), "F value"),
    quasi_LR = tests(Anova(quasi), "LR Chisq"),
    negbin = tests(Anova(negbin), "LR Chisq"),
    gamma = tests(Anova(gamma, test = "F"), "F value"),
    linear = tests(Anova(linear), "F value"),
    nested = tests(Anova(nested), "LR Chisq"),
    ordinal = tests(Anova(ordinal), "LR Chisq"),
    classes = tests(Anova(classes), "LR Chisq"),
    herds = tests(Anova(herds), "Chisq"),
    herds_LR = list(statistic = drop1(herds, test = "Chisq")$LRT[2], df = 3,
                    pvalue = drop1(herds, test = "Chisq")[["Pr(Chi)"]][2])
  ),
  growth = list(chi2 = Anova(growth)$Chisq,
                df_denom = c(satterthwaite(2, 6:8), satterthwaite(3:5, 6:8), satterthwaite(6:8, NULL))),
  profile = list(
    logit = ends(logit), cloglog = ends(cloglog), quasi = ends(quasi), negbin = ends(negbin),
    gamma = ends(gamma), ordinal = ends(ordinal),
    linear = list(names = names(coef(linear)), bounds = unname(confint(linear))),
    growth = list(names = names(fixef(growth)), bounds = unname(confint(growth, "beta_"))),
    herds = list(names = names(fixef(herds)), bounds = unname(confint(herds, "beta_")))
  ),
  contrast = list(
    claims = estimates(contrast(emmeans(claims, "District", type = "response"), "revpairwise")),
    robust = estimates(contrast(emmeans(logit, "race", at = list(smoke = 1), vcov. = robust),
                                "revpairwise")),
    linear = estimates(contrast(emtrends(linear, "cyl", "wt"), "revpairwise")),
    quasi = estimates(contrast(emmeans(quasi, "Lrn", by = "Age"), "revpairwise")),
    growth = estimates(contrast(emmeans(growth, "Diet", at = list(Time = 10),
                                        lmer.df = "satterthwaite"), "revpairwise"))
  )
), "reading.json", digits = I(10), auto_unbox = TRUE, na = "null")
