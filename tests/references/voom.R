# Simulates a small RNA-seq study, and writes what edgeR and limma make of it.
# Run `Rscript voom.R` in this folder. The files came from edgeR 3.40.2 and limma 3.54.1.
suppressMessages({library(edgeR); library(limma)})
set.seed(1)
genes <- 400
samples <- data.frame(
  sample = sprintf("s%02d", 1:14),
  genotype = rep(c("wt", "ko"), c(8, 6)),
  treatment = c(rep(c("none", "drug"), each = 4), rep(c("none", "drug"), each = 3)),
  batch = c(1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1, 2),
  age = sample(20:70, 14)
)
samples$group <- paste(samples$genotype, samples$treatment, sep = "_")
ko <- samples$genotype == "ko"
drug <- samples$treatment == "drug"
effect <- function(share) rnorm(genes) * (runif(genes) < share)
logs <- rnorm(genes, 3, 2.2) + outer(effect(0.2), ko) + outer(effect(0.2), drug) +
  outer(effect(0.1), ko & drug) + outer(rep(1, genes), rnorm(14, 0, 0.4))
counts <- matrix(rnbinom(length(logs), mu = exp(logs), size = rgamma(genes, 4, 0.3)), genes,
                 dimnames = list(sprintf("g%03d", 1:genes), samples$sample))
counts[1:30, ] <- 0
save <- function(table, name) {
  numbers <- sapply(table, is.double)
  table[numbers] <- lapply(table[numbers], signif, 12)
  write.table(table, name, sep = "\t", quote = FALSE, row.names = FALSE)
}
save(data.frame(gene = rownames(counts), counts), "voom_counts.tsv")
for (method in c("TMM", "upperquartile", "RLE"))
  samples[[method]] <- colSums(counts) * calcNormFactors(counts, method = method)
save(samples, "voom_samples.tsv")

# The tested coefficients come last, so no contrast is approximated.
test <- function(name, design, tested = 1, threshold = 0, method = "TMM") {
  y <- DGEList(counts)
  y <- calcNormFactors(y[filterByExpr(y, design), , keep.lib.sizes = FALSE], method = method)
  fit <- lmFit(voom(y, design), design)
  last <- tail(seq_len(ncol(design)), tested)
  if (tested > 1) {
    table <- topTable(eBayes(fit), coef = last, number = Inf, sort.by = "none")
    return(data.frame(test = name, gene = rownames(y), log_fc = NA, statistic = table$F,
                      p = table$P.Value))
  }
  fit <- if (threshold > 0) treat(fit, lfc = threshold) else eBayes(fit)
  data.frame(test = name, gene = rownames(y), log_fc = fit$coefficients[, last],
             statistic = fit$t[, last], p = fit$p.value[, last])
}
batch <- factor(samples$batch)
save(rbind(
  test("batch", model.matrix(~ batch + samples$age + drug)),
  test("threshold", model.matrix(~ drug), threshold = 0.5),
  test("interaction", model.matrix(~ ko * drug), method = "upperquartile"),
  test("f", model.matrix(~ samples$group), tested = 3),
  test("others", model.matrix(~ relevel(factor(samples$group), "wt_none"))),
  test("slope", model.matrix(~ samples$age), method = "none")
), gzfile("voom_results.tsv.gz"))

# Quantile normalisation with ties and missing values.
logged <- log2(counts[31:130, 1:5] + 1)
logged[sample(length(logged), 25)] <- NA
save(data.frame(given = logged, normalized = normalizeQuantiles(logged)), "quantiles.tsv")
