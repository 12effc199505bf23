# The alpha sweep in plain R: one cv.glmnet for each alpha, all on the same folds, and the least mean
# squared error wins.
#
#   Rscript alpha_sweep.R data.csv outcome folds.csv [alpha ...]
#
# Every column of data.csv but the outcome is a predictor. folds.csv has a header and, in its last
# column, one fold label for each row. The alphas are 0, 0.5 and 1 unless given. The table goes to
# standard output as CSV.

suppressPackageStartupMessages(library(glmnet))

refuse <- function(...) {
  message(...)
  quit(status = 2)
}

read_table <- function(file) {
  if (!file.exists(file)) refuse("There is no file ", file, ".")
  table <- read.csv(file, check.names = FALSE, na.strings = c("NA", ""))
  # write.csv and pandas put row numbers in a column without a name.
  table <- table[names(table) != ""]
  gaps <- names(table)[vapply(table, function(column) any(is.na(column) | is.infinite(column)), NA)]
  if (length(gaps)) refuse(file, " has missing or infinite values in: ", toString(gaps), ".")
  table
}

arguments <- commandArgs(trailingOnly = TRUE)
if (length(arguments) < 3) refuse("Usage: Rscript alpha_sweep.R data.csv outcome folds.csv [alpha ...]")
data <- read_table(arguments[1])
outcome <- arguments[2]
folds <- read_table(arguments[3])
alphas <- if (length(arguments) > 3) suppressWarnings(as.numeric(arguments[-(1:3)])) else c(0, 0.5, 1)
if (!is.numeric(data[[outcome]])) refuse(arguments[1], " has no numeric column named ", outcome, ".")
if (nrow(folds) != nrow(data)) refuse("There are ", nrow(data), " rows but ", nrow(folds), " fold labels.")
if (anyNA(alphas) || any(alphas < 0 | alphas > 1)) refuse("Each alpha must be a number from 0 to 1.")

x <- model.matrix(~., data[names(data) != outcome])[, -1, drop = FALSE]
foldid <- as.integer(factor(folds[[ncol(folds)]]))

sweep <- do.call(rbind, lapply(alphas, function(alpha) {
  cv <- cv.glmnet(x, data[[outcome]], alpha = alpha, foldid = foldid, type.measure = "mse")
  best <- cv$index["min", 1]
  data.frame(
    alpha,
    lambda = cv$lambda.min, cvm = cv$cvm[best], cvsd = cv$cvsd[best], rmse = sqrt(cv$cvm[best]),
    nzero = cv$nzero[[best]]
  )
}))
sweep$selected <- seq_along(alphas) == which.min(sweep$cvm)
write.csv(sweep, stdout(), row.names = FALSE, quote = FALSE)
