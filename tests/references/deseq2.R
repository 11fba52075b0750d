# What DESeq2 makes of the study that voom.R simulates, on the genes that pass edgeR's filter.
# Run `Rscript deseq2.R` in this folder. The file came from DESeq2 1.38.3.
suppressMessages({library(DESeq2); library(edgeR)})
counts <- as.matrix(read.delim("voom_counts.tsv", row.names = 1))
samples <- read.delim("voom_samples.tsv")
drug <- samples$treatment == "drug"
wt <- samples$genotype == "wt"

test <- function(name, design, reduced = NULL) {
  kept <- DESeqDataSetFromMatrix(counts[filterByExpr(counts, design), ], samples, ~1)
  fit <- if (is.null(reduced)) DESeq(kept, full = design, minReplicatesForReplace = Inf) else
    DESeq(kept, "LRT", full = design, reduced = reduced, minReplicatesForReplace = Inf)
  table <- results(fit, cooksCutoff = FALSE)
  data.frame(test = name, gene = rownames(table), log_fc = signif(table$log2FoldChange, 5),
             statistic = signif(table$stat, 5))
}
batch <- factor(samples$batch)
write.table(rbind(
  test("batch", model.matrix(~ batch + scale(samples$age) + drug)),
  test("interaction", model.matrix(~ wt * I(!drug))),
  test("classes", model.matrix(~ batch + samples$group), model.matrix(~ batch)),
  test("joint", model.matrix(~ samples$group), model.matrix(~ wt))
), gzfile("deseq2_results.tsv.gz"), sep = "\t", quote = FALSE, row.names = FALSE)
