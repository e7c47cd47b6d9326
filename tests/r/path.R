# Writes path.json: glmnet's paths and cv.glmnet's scores on MASS's data. Run `Rscript path.R` in
# this folder. tests/glm/path/test_glmnet.py makes the same models.
library(glmnet)
library(MASS)
glmnet.control(fdev = 0, devmax = 1, thresh = 1e-20, maxit = 1e8, epsnr = 1e-14, mxitnr = 500)

# Given its penalties, cv.glmnet fits each fold at those, and interpolates nothing.
case <- function(formula, table, y, ...) {
  X <- model.matrix(formula, table)[, -1]
  lambda <- glmnet(X, y, nlambda = 8, lambda.min.ratio = 0.005, ...)$lambda
  cv <- cv.glmnet(X, y, lambda = lambda, foldid = seq_len(nrow(X)) %% 4 + 1, ...)
  params <- coef(cv$glmnet.fit)
  if (is.list(params)) params <- do.call(rbind, lapply(params[-1], function(b) b - params[[1]]))
  list(lambda = lambda, params = as.vector(params), deviance = deviance(cv$glmnet.fit),
       cvm = cv$cvm, cvsd = cv$cvsd, lambda.min = cv$lambda.min, lambda.1se = cv$lambda.1se)
}
cycle <- function(table) 1 + seq_len(nrow(table)) %% 3

insurance <- transform(Insurance, Group = factor(Group, ordered = FALSE),
                       Age = factor(Age, ordered = FALSE))
births <- ~ age + lwt + factor(race) + smoke + ptl + ht + ui + ftv
# For family = "gaussian", glmnet scales y to unit variance, which changes the ridge's share. It does
# not for the family object.
cases <- list(
  gaussian = case(~ . - medv, Boston, Boston$medv),
  gaussian_weighted = case(~ . - medv, Boston, Boston$medv, weights = cycle(Boston),
                           standardize = FALSE),
  gaussian_net = case(~ . - medv, Boston, Boston$medv, alpha = 0.5, family = gaussian()),
  binomial = case(births, birthwt, birthwt$low, family = "binomial", weights = cycle(birthwt)),
  binomial_factors = case(births, birthwt, birthwt$low, family = "binomial", alpha = 0.5,
                          penalty.factor = c(0, 1, 2, 2, 0, 1, 1, 1, 1)),
  binomial_ridge = case(births, birthwt, birthwt$low, family = "binomial", alpha = 0),
  poisson = case(~ District + Group + Age, insurance, insurance$Claims, family = "poisson",
                 offset = log(insurance$Holders), standardize = FALSE),
  gamma = case(~ crim + rm + lstat + nox + age, Boston, Boston$medv, family = Gamma("log")),
  multinomial = case(~ Infl + Type + Cont, housing, housing$Sat, family = "multinomial",
                     weights = housing$Freq, alpha = 0.7)
)
entry <- function(name, values) sprintf('"%s": [%s]', name, toString(sprintf("%.9g", values)))
objects <- sapply(cases, function(x) paste(mapply(entry, names(x), x), collapse = ",\n  "))
writeLines(c("{", paste0('"', names(cases), '": {\n  ', objects, "\n}", collapse = ",\n"), "}"),
           "path.json")
