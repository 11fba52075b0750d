# Makes designs_*.tsv from synthetic data. Run it in this folder: Rscript designs.R
# Last run with R 4.2.2, limma 3.54.1 and survival 3.5.3.
library(limma)
library(survival)
set.seed(1)
n <- 48
genes <- 40
s <- data.frame(
  genotype = factor(rep(c("wt", "ko"), each = n / 2), c("wt", "ko")),
  treatment = factor(rep(c("none", "low", "high"), length.out = n), c("none", "low", "high")),
  batch = sample(1:4, n, TRUE),
  age = round(rnorm(n, 50, 9), 1),
  precision = round(runif(n, 0.2, 3), 2),
  months = ceiling(rexp(n, 1 / 8)),
  relapsed = rbinom(n, 1, 0.7)
)
s$group <- factor(paste(s$genotype, s$treatment, sep = "_"))
x <- matrix(rnorm(genes * n, 8, sqrt(4 / rchisq(genes, 4))), genes) +
  outer(rnorm(genes), s$batch %% 2) + outer(rnorm(genes), as.numeric(s$group == "ko_high"))
x[11:genes, ][runif((genes - 10) * n) < 0.1] <- NA
x[12, s$batch == 2] <- NA
x <- round(x, 3)

out <- list()
# Tests the columns `tested` of the model matrix, by lm for each gene and by limma.
test <- function(name, design, tested, weights = NULL) {
  fits <- apply(x, 1, function(y) {
    full <- lm(y ~ 0 + design, weights = weights)
    c(coef(full)[tested[1]], anova(lm(y ~ 0 + design[, -tested], weights = weights), full)[2, 5:6])
  })
  fits <- matrix(unlist(fits), 3)
  limma <- eBayes(lmFit(x, design, weights = weights))
  if (length(tested) == 1) {
    found <- list(
      mean_diff = fits[1, ], t = sign(fits[1, ]) * sqrt(fits[2, ]), t_p = fits[3, ],
      moderated_t = limma$t[, tested], moderated_t_p = limma$p.value[, tested]
    )
  } else {
    # limma's own F assumes that no value is missing, so only its variances are taken.
    moderated <- fits[2, ] * limma$sigma^2 / limma$s2.post
    found <- list(f = fits[2, ], f_p = fits[3, ], moderated_f = moderated)
  }
  out[paste(name, names(found), sep = ".")] <<- found
}
last <- function(design, count = 1) ncol(design) - count + seq_len(count)

# Makes each contrast a coefficient, which is exact where contrasts.fit approximates.
with_contrasts <- function(...) {
  cells <- model.matrix(~ 0 + group + factor(batch), s)
  colnames(cells) <- make.names(sub("group", "", colnames(cells)))
  contrastAsCoef(cells, makeContrasts(..., levels = cells), first = FALSE)$design
}
d <- with_contrasts((ko_high - ko_none) - (wt_high - wt_none))
test("contrast", d, last(d))
test("weighted_contrast", d, last(d), s$precision)
d <- with_contrasts(ko_high - ko_none, (ko_low + wt_low) / 2 - wt_none)
test("joint", d, last(d, 2))
d <- model.matrix(~ factor(batch) + age + genotype * treatment, s)
test("interaction", d, last(d, 2))
test("main_effect", d, which(colnames(d) == "genotypeko"))
d <- model.matrix(~ factor(batch) + genotype * age, s)
test("slopes", d, last(d))
d <- model.matrix(~ genotype + poly(age, 2), s)
test("curve", d, last(d, 2))
d <- model.matrix(~genotype, s)
test("weighted", d, last(d), s$precision)
d <- model.matrix(~treatment, s)
test("weighted_classes", d, last(d, 2), s$precision)

control <- coxph.control(eps = 1e-11)
for (name in c("cox", "adjusted_cox")) {
  model <- if (name == "cox") ~y else ~ y + age + factor(batch)
  fits <- apply(x, 1, function(y) {
    formula <- update(model, Surv(months, relapsed) ~ .)
    coef(summary(coxph(formula, cbind(s, y), control = control)))["y", c(1, 4, 5)]
  })
  out[paste(name, c("log_hazard", "cox", "cox_p"), sep = ".")] <- split(fits, row(fits))
}

write <- function(table, name) {
  write.table(table, paste0("designs_", name, ".tsv"), sep = "\t", quote = FALSE, row.names = FALSE)
}
write(cbind(s, setNames(data.frame(t(x)), paste0("g", 1:genes))), "data")
write(signif(data.frame(out), 12), "results")
