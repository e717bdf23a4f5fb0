# Times R on the problem in a folder, and writes the seconds and the answer there.
suppressPackageStartupMessages({library(survival); library(glmnet); library(Matrix); library(jsonlite)})
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[2])
d <- read.csv("rows.csv")
x <- matrix(readBin("x.bin", "double", file.size("x.bin") / 8), nrow(d), byrow = TRUE)
seconds <- function(work) system.time(work)[["elapsed"]]

if (arguments[1] == "coxph") {
  coxph(Surv(time, event) ~ x[, 1], d, subset = 1:200, robust = TRUE)
  took <- seconds(fit <- coxph(Surv(time, event) ~ x, d, weights = weight, robust = TRUE))
  answer <- list(coef = unname(coef(fit)), se = sqrt(diag(fit$var)))
} else {
  cox <- arguments[1] == "cox"
  y <- if (cox) Surv(d$time, d$event) else d$treated
  family <- if (cox) "cox" else "binomial"
  if (arguments[3] != "dense") x <- as(x, "CsparseMatrix")
  lambda <- if (file.exists("lambdas.txt")) scan("lambdas.txt", quiet = TRUE)
  if (arguments[3] == "exact") {
    fit <- glmnet(x, y, family = family, lambda = lambda, control = list(thresh = 1e-13))
    took <- 0
    answer <- as.vector(fit$beta[, ncol(fit$beta)])
  } else {
    glmnet(x[1:300, 1:20], y[1:300], family = family, nlambda = 3)
    measure <- if (cox) "C" else "deviance"
    took <- seconds(cv.glmnet(x, y, family = family, lambda = lambda, foldid = d$fold, type.measure = measure))
    answer <- NULL
  }
}
write(toJSON(list(seconds = took, answer = answer), auto_unbox = TRUE, digits = 12), "answer.json")
