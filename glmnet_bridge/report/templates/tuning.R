# A study's tuning in plain R, written by glmnet_bridge {{ version }} (script format 1).
# Run it with Rscript, or source() it from the folder that holds it. It needs only glmnet.
# The data are the development rows. It ends with `result` (a row for each alpha), `selected` and `coefficients`.

suppressPackageStartupMessages(library(glmnet))
{% if arguments.get("cox.ties") == "efron" %}
if (packageVersion("glmnet") < "5.0") stop("Efron's method for ties needs glmnet 5.0")
{% endif %}

this_file <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
folder <- {{ folder | r }}
beside <- file.path(dirname(gsub("~+~", " ", this_file, fixed = TRUE)), folder)
if (length(beside) && dir.exists(beside[1])) folder <- beside[1]
files <- {{ files | r }}
read <- function(name) {
  if (name %in% files) as.matrix(read.csv(file.path(folder, paste0(name, ".csv")), colClasses = "numeric"))
}

# Data ----

x <- read("x")
colnames(x) <- {{ names | r }}
{% if family == "cox" %}
# Times are given as ranks and x is centred, which leaves Cox's partial likelihood as it is.
times <- read("y")
outcome <- function(rows) {
  y <- survival::Surv({% if "start" in y_columns %}times[rows, "start"], {% endif %}times[rows, "stop"], times[rows, "event"])
  {{ 'stratifySurv(y, times[rows, "strata"])' if "strata" in y_columns else "y" }}
}
{% elif y_columns | length > 1 %}
y <- read("y")
colnames(y) <- {{ classes | r }}
outcome <- function(rows) y[rows, , drop = FALSE]
{% elif family in ("binomial", "multinomial") %}
y <- factor(drop(read("y")), seq_len({{ classes | length }}) - 1, make.unique({{ classes | r }}))
outcome <- function(rows) y[rows]
{% else %}
y <- drop(read("y"))
outcome <- function(rows) y[rows]
{% endif %}
weights <- {{ 'drop(read("weights"))' if "weights" in files else "rep(1, nrow(x))" }}
offset <- {{ 'drop(read("offset")) # the log of the exposure' if "offset" in files else "NULL" }}
folds <- read("folds") # the fold that scores each row, with a column for each shuffle
all_rows <- seq_len(nrow(x))

# Settings ----

{% if family is mapping %}
{{ family_functions }}
family <- family_object({{ family.distribution | r }}, {{ family.link_function | r }}, {{ family.parameter | r }})
{% else %}
family <- {{ family | r }}
{% endif %}
alphas <- {{ sweep.fits | list | r }}
measure <- {{ plan.measure | r }}
direction <- {{ sign }} # 1 if a low value of the measure is good, and -1 if a high one is
rule <- {{ sweep.rule | r }}
{% if plan.gammas %}
gammas <- {{ plan.gammas | r }}
{% endif %}
settings <- list(family = family{% for name, value in arguments.items() %}, {{ name }} = {{ value | r }}{% endfor %})
limits <- list({% for name, value in limits.items() %}{{ name }} = {{ value | r }}{{ "" if loop.last else ", " }}{% endfor %})
settings <- c(settings, if (packageVersion("glmnet") >= "5.0") list(control = limits) else limits)
glmnet.control({% for name, value in control.items() %}{{ name }} = {{ value | r }}{{ "" if loop.last else ", " }}{% endfor %})

run <- function(fitter, x, rows, ...) {
  data <- list(x = x[rows, , drop = FALSE], y = outcome(rows), weights = weights[rows], offset = offset[rows])
  do.call(fitter, c(data, settings, list(...)))
}

# Cross-validation ----

{% if by_fold %}
# cv.glmnet can't prepare each fold on its own training rows, nor train on earlier rows only. So the folds
# are fitted here one by one, and joined as cv.glmnet joins them.
fold_matrix <- function(shuffle, fold) {
  whole <- read(paste("whole", shuffle, fold, sep = "_"))
  changes <- read(paste("changes", shuffle, fold, sep = "_"))
  if (!is.null(changes)) x[, as.integer(sub("x", "", colnames(changes)))] <- changes
  if (is.null(whole)) x else whole
}

# The measure on the held-out rows, at each lambda.
held_out <- function(fit, x, train, test, lambda, ...) {
  link <- function(rows) predict(fit, x[rows, , drop = FALSE], s = lambda, newoffset = offset[rows], ...)
{% if family == "cox" and plan.measure == "deviance" %}
  # What these rows add to the training rows' deviance.
  deviance <- function(rows) {
    ties <- if (packageVersion("glmnet") >= "5.0") settings["cox.ties"]
    scored <- list(pred = link(rows), y = outcome(rows), weights = weights[rows], std.weights = FALSE)
    do.call(coxnet.deviance, c(scored, ties))
  }
  (deviance(c(train, test)) - deviance(train)) / sum(weights[test])
{% elif family == "cox" %}
  apply(link(test), 2, Cindex, y = outcome(test), weights = weights[test])
{% elif family is mapping %}
  loss <- switch(measure,
    deviance = function(y, mu) family$dev.resids(y, mu, 1),
    mse = function(y, mu) (y - mu)^2,
    mae = function(y, mu) abs(y - mu)
  )
  apply(link(test), 2, function(eta) weighted.mean(loss(outcome(test), family$linkinv(eta)), weights[test]))
{% else %}
  scores <- assess.glmnet(link(test), newy = outcome(test), weights = weights[test], family = family)
  as.vector(scores[[if (measure %in% names(scores)) measure else "mse"]])
{% endif %}
}

cross_validate <- function(alpha, shuffle) {
  full <- run("glmnet", x, all_rows, alpha = alpha)
  foldid <- folds[, shuffle]
  losses <- sapply(seq_len(max(foldid)), function(fold) {
    train <- which({{ 'read("training")[, fold] == 1' if "training" in files else "foldid != fold" }})
    own <- fold_matrix(shuffle, fold)
    fit <- run("glmnet", own, train, alpha = alpha)
{% if plan.gammas %}
    unlist(lapply(gammas, function(g) held_out(fit, own, train, which(foldid == fold), full$lambda, gamma = g)))
{% else %}
    held_out(fit, own, train, which(foldid == fold), full$lambda)
{% endif %}
  })
  sizes <- sapply(seq_len(max(foldid)), function(fold) sum(weights[foldid == fold]))
  over_folds <- function(values) apply(values, 1, weighted.mean, w = sizes, na.rm = TRUE)
  cvm <- over_folds(losses)
  cvsd <- sqrt(over_folds((losses - cvm)^2) / (length(sizes) - 1))
  gamma <- {{ "rep(gammas, each = length(full$lambda))" if plan.gammas else "1" }}
  data.frame(alpha, lambda = full$lambda, gamma, cvm, cvsd, nzero = full$df, row.names = NULL)
}
{% else %}
cross_validate <- function(alpha, shuffle) {
  cv <- run("cv.glmnet", x, all_rows,
    alpha = alpha, foldid = folds[, shuffle], type.measure = measure,
    alignment = {{ plan.alignment | r }}, grouped = {{ plan.grouped | r }}{{ ", gamma = gammas" if plan.gammas else "" }}
  )
  curve <- function(scores, gamma) {
    data.frame(alpha, lambda = scores$lambda, gamma, cvm = scores$cvm, cvsd = scores$cvsd, nzero = scores$nzero, row.names = NULL)
  }
  {{ "do.call(rbind, unname(Map(curve, cv$relaxed$statlist, gammas)))" if plan.gammas else "curve(cv, 1)" }}
}
{% endif %}

# Selection ----

simplest_first <- function(curves) with(curves, order(nzero, -signif(alpha * lambda, 7), -alpha, -lambda, -gamma))

# The alpha with the best measure wins, and the rule picks its lambda.
choose <- function(curves) {
  curves <- curves[simplest_first(curves), ]
  path <- curves[curves$alpha == curves$alpha[which.min(direction * curves$cvm)], ]
  path <- path[order(-path$lambda, -path$gamma), ]
  loss <- direction * path$cvm
  best <- which.min(loss)
  path[if (rule == "min") best else which(loss <= loss[best] + path$cvsd[best])[1], ]
}

sweep_alphas <- function(shuffle) do.call(rbind, lapply(alphas, cross_validate, shuffle = shuffle))
{% if sweep.repeats is defined %}
shuffles <- lapply(seq_len(ncol(folds)), sweep_alphas)
curves <- shuffles[[1]]
for (name in c("cvm", "cvsd")) curves[[name]] <- rowMeans(sapply(shuffles, `[[`, name))
curves$wins <- tabulate(sapply(shuffles, function(one) as.integer(rownames(choose(one)))), nrow(curves))
ranked <- curves[simplest_first(curves), ]
ranked <- ranked[order(-ranked$wins), ]
result <- ranked[ranked$wins > 0, ]
selected <- ranked[1, ]
{% else %}
curves <- sweep_alphas(1)
result <- do.call(rbind, lapply(split(curves, curves$alpha), choose))
selected <- choose(curves)
{% endif %}
fit <- run("glmnet", x, all_rows, alpha = selected$alpha)
coefficients <- coef(fit, s = selected$lambda{{ ", gamma = selected$gamma" if plan.gammas else "" }})
glmnet.control(factory = TRUE)

print(result, row.names = FALSE)
print(coefficients)
report <- function(who, ...) cat(sprintf("%-15s alpha %g, lambda %.8g, CV %s %.8g\n", who, ...))
report("Selected here:", selected$alpha, selected$lambda, measure, selected$cvm)
report("In the study:", {{ sweep.best.alpha | r }}, {{ sweep.best.lambda_ | r }}, measure, {{ sweep.best.cvm | r }})
