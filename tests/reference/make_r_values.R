# Writes r_values.json: R's answers for the cohort that cohort.py generates.
#   python -m tests.reference.cohort | Rscript tests/reference/make_r_values.R > tests/reference/r_values.json
suppressPackageStartupMessages({library(survival); library(glmnet); library(MatchIt); library(jsonlite)})

d <- read.csv(file("stdin"))
covariates <- c("age", "male", "stage")
y <- Surv(d$time, d$event)
exact <- coxph.control(eps = 1e-12, toler.chol = 1e-13, iter.max = 100)

propensity <- glm(reformulate(covariates, "W"), binomial, d, control = list(epsilon = 1e-14))
e <- fitted(propensity)
weights <- list(
  unweighted = rep(1, nrow(d)),
  att = ifelse(d$W == 1, 1, e / (1 - e)),
  stabilised = ifelse(d$W == 1, mean(d$W) / e, (1 - mean(d$W)) / (1 - e)),
  overlap = ifelse(d$W == 1, 1 - e, e)
)

cox <- function(terms, w) {
  d$w <- w
  fit <- coxph(reformulate(terms, "Surv(time, event)"), d, weights = w, robust = TRUE, control = exact)
  list(coef = unname(coef(fit)), se = sqrt(diag(fit$var)), zph = cox.zph(fit)$table["W", "chisq"])
}
restricted_mean <- function(arm, w) {
  rows <- d$W == arm
  curve <- survfit(Surv(time, event) ~ 1, d[rows, ], weights = w[rows], influence = TRUE, robust = TRUE)
  widths <- diff(pmin(c(curve$time, 12), 12))
  list(mean = curve$time[1] + sum(widths * curve$surv), se = sqrt(sum((curve$influence.surv %*% widths)^2)))
}
by_weights <- lapply(weights, function(w) list(
  univariate = cox("W", w), multivariate = cox(c("W", covariates), w),
  control = restricted_mean(0, w), treated = restricted_mean(1, w)
))

pairs <- match.data(matchit(reformulate(covariates, "W"), d, link = "linear.logit", caliper = 0.2), data = d)
paired <- coxph(Surv(time, event) ~ W, pairs, cluster = subclass, control = exact)

x <- as.matrix(d[grep("^x", names(d))])
lasso <- function(response, family, measure) {
  largest <- glmnet(x, response, family = family, cox.ties = "breslow")$lambda[1]
  fit <- cv.glmnet(x, response, family = family, type.measure = measure, foldid = d$fold, cox.ties = "breslow",
                   lambda = largest * 0.02^(0:59 / 59), control = list(thresh = 1e-13))
  chosen <- function(rule) list(index = match(fit[[rule]], fit$lambda) - 1, coef = as.vector(tail(coef(fit, rule)[, 1], ncol(x))))
  list(largest = largest, cvm = fit$cvm, lambda.min = chosen("lambda.min"), lambda.1se = chosen("lambda.1se"))
}

cat(toJSON(list(
  versions = sapply(c("base", "survival", "glmnet", "MatchIt"), function(p) as.character(packageVersion(p)), simplify = FALSE),
  weights = by_weights,
  matching = list(n = nrow(pairs), coef = unname(coef(paired)), se = sqrt(paired$var[1, 1])),
  logistic_lasso = lasso(d$W, "binomial", "deviance"), cox_lasso = lasso(y, "cox", "C")
), auto_unbox = TRUE, digits = 12, pretty = TRUE))
