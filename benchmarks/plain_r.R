# Times R's own loop over cv.glmnet. plain_r.py writes the inputs, and reads the time and the fits to all rows.

suppressPackageStartupMessages(library(glmnet))

numbers <- function(name) readBin(name, "double", file.size(name) / 8)
put <- function(name, value) writeBin(as.double(value), name)

job <- read.csv("job.csv")
alphas <- numbers("alphas")
foldid <- if (file.exists("foldid")) numbers("foldid")
x <- if (file.exists("rows")) {
  Matrix::sparseMatrix(numbers("rows"), numbers("columns"), x = numbers("x"), dims = c(job$n, job$p))
} else {
  matrix(numbers("x"), job$n)
}
y <- drop(matrix(numbers("y"), job$n))
if (job$family == "cox") y <- survival::Surv(y[, 1], y[, 2])
family <- if (job$family == "gamma") Gamma("log") else job$family

fit <- function(alpha) {
  if (is.null(foldid)) {
    return(glmnet(x, y, family, alpha = alpha, relax = job$relax))
  }
  cv.glmnet(x, y, family = family, alpha = alpha, foldid = foldid, relax = job$relax)$glmnet.fit
}

# The first call loads code and fills the method tables.
invisible(cv.glmnet(matrix(rnorm(300), 100), rnorm(100)))
times <- NULL
while (length(times) < job$runs && sum(times) < job$enough) {
  invisible(gc())
  start <- Sys.time()
  fits <- lapply(alphas, fit)
  times <- c(times, as.double(Sys.time() - start, units = "secs"))
}

put("seconds", min(times))
for (i in seq_along(fits)) {
  path <- fits[[i]]
  put(paste0("lambdas", i), path$lambda)
  put(paste0("intercepts", i), if (is.null(path$a0)) 0 * path$lambda else t(path$a0))
  slopes <- if (is.list(path$beta)) path$beta else list(path$beta)
  put(paste0("slopes", i), unlist(lapply(slopes, function(beta) t(as.matrix(beta)))))
}
