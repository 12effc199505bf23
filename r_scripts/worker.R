# The R side of glmnet_bridge's R engine. Every value arrives as data; nothing is parsed as code.

suppressPackageStartupMessages(library(glmnet))
if (packageVersion("glmnet") < "4.1") stop("glmnet ", packageVersion("glmnet"), " is older than 4.1")
source("families.R")
# Some warnings are recognised by their words.
invisible(Sys.setenv(LANGUAGE = "en"))

versions <- function() {
  list(R = as.character(getRversion()), glmnet = packageDescription("glmnet")$Version)
}

# Call one of the two functions below. Returns its value or its error, and its warnings.
answer <- function(name, request) {
  warnings <- list()
  words <- function(condition) gsub("\\s+", " ", trimws(conditionMessage(condition)))
  outcome <- withCallingHandlers(
    tryCatch(list(value = match.fun(name)(request)), error = function(error) list(error = words(error))),
    warning = function(warning) {
      warnings <<- union(warnings, list(words(warning)))
      invokeRestart("muffleWarning")
    }
  )
  c(outcome, list(warnings = warnings))
}

fit_path <- function(request) path_parts(run("glmnet", request))

# The curves are the plain one and then, for a relaxed fit, one for each gamma.
cross_validate <- function(request) {
  request$arguments$keep <- TRUE
  cv <- run("cv.glmnet", request)
  curve <- function(scores, preval) list(cvm = scores$cvm, cvsd = scores$cvsd, preval = preval)
  curves <- if (is.null(cv$relaxed)) {
    list(curve(cv, cv$fit.preval))
  } else {
    # The predictions end with those of gamma = 1, whether or not it was asked for.
    scores <- cv$relaxed$statlist
    preval <- cv$fit.preval[c(length(cv$fit.preval), seq_along(scores))]
    unname(Map(curve, c(list(cv), scores), preval))
  }
  list(fit = path_parts(cv$glmnet.fit), curves = curves)
}

run <- function(name, request) {
  arguments <- request$arguments
  if (is.list(arguments$x)) arguments$x <- do.call(methods::new, c("dgCMatrix", arguments$x))
  if (is.list(arguments$y)) arguments$y <- survival_outcome(arguments$y)
  if (is.list(arguments$family)) arguments$family <- do.call(family_object, arguments$family)
  # glmnet 4.1 has no `control` argument, and 5.0 deprecates passing the limits on their own.
  limits <- if (packageVersion("glmnet") >= "5.0") list(control = request$limits) else request$limits
  on.exit(glmnet.control(factory = TRUE))
  do.call(glmnet.control, request$control)
  do.call(name, c(arguments, limits))
}

survival_outcome <- function(parts) {
  y <- if (is.null(parts$start)) {
    survival::Surv(parts$stop, parts$event)
  } else {
    survival::Surv(parts$start, parts$stop, parts$event)
  }
  if (is.null(parts$strata)) y else stratifySurv(y, parts$strata)
}

path_parts <- function(fit) {
  sparse_parts <- function(beta) {
    beta <- methods::as(methods::as(beta, "CsparseMatrix"), "generalMatrix")
    list(i = beta@i, p = beta@p, x = beta@x)
  }
  fields <- c("lambda", "a0", "dev.ratio", "nulldev", "npasses")
  parts <- sapply(fields, function(field) as.double(fit[[field]]), simplify = FALSE)
  parts$beta <- unname(lapply(if (is.list(fit$beta)) fit$beta else list(fit$beta), sparse_parts))
  if (!is.null(fit$relaxed)) parts$relaxed <- path_parts(fit$relaxed)
  parts
}
