# R's family object for a distribution and a link, as glmnet_bridge names them.

family_object <- function(distribution, link_function, parameter = NULL) {
  link <- make.link(link_function)
  switch(distribution,
    gaussian = gaussian_family(link),
    binomial = binomial(link),
    poisson = poisson(link),
    quasipoisson = quasipoisson(link),
    gamma = Gamma(link),
    inverse_gaussian = inverse.gaussian(link),
    tweedie = tweedie_family(parameter, link),
    negative_binomial = negative_binomial_family(parameter, link)
  )
}

# R's own finds no starting values for the log link unless every y is positive.
gaussian_family <- function(link) {
  family <- gaussian(link)
  if (link$name == "log") {
    family$initialize <- expression(n <- rep(1, nobs), mustart <- ifelse(y > 0, y, mean(abs(y))))
  }
  family
}

# These two are built here so that the user's own R needs no package but glmnet.
tweedie_family <- function(power, link) {
  family <- if (power == 0) gaussian_family(link) else if (power == 2) Gamma(link) else quasipoisson(link)
  family$family <- "Tweedie"
  if (power %in% 0:2) {
    return(family)
  }
  family$variance <- function(mu) mu^power
  family$dev.resids <- function(y, mu, wt) {
    saturated <- y^(2 - power) / ((1 - power) * (2 - power))
    2 * wt * (saturated - y * mu^(1 - power) / (1 - power) + mu^(2 - power) / (2 - power))
  }
  family
}

negative_binomial_family <- function(theta, link) {
  family <- quasipoisson(link)
  family$family <- "Negative binomial"
  family$variance <- function(mu) mu + mu^2 / theta
  family$dev.resids <- function(y, mu, wt) {
    2 * wt * (y * log(ifelse(y > 0, y / mu, 1)) - (y + theta) * log1p((y - mu) / (mu + theta)))
  }
  family
}
