# Simulates salmon's output, and writes tximport's lengthScaledTPM of its transcripts and genes.
# Run `Rscript tximport.R` in this folder. The files came from tximport 1.26.1.
set.seed(1)
quant <- expand.grid(Name = sprintf("ENST%011d.1", 1:12), sample = c("a", "b", "c"))
quant$gene <- paste0("g", c(1, 1, 1, 2, 2, 3, 4, 4, 5, 5, 5, 6))
quant$Length <- 300 * (1:12)
quant$EffectiveLength <- quant$Length - sample(150:250, 36, replace = TRUE)
quant$NumReads <- round(rlnorm(36, 4), 3)
quant$NumReads[c(1, 4, 5, 12, 24, 36)] <- 0
rates <- quant$NumReads / quant$EffectiveLength
quant$TPM <- 1e6 * rates / ave(rates, quant$sample, FUN = sum)
save <- function(table, name, ...) write.table(table, name, sep = "\t", quote = FALSE, ...)
save(quant, "tximport_input.tsv", row.names = FALSE)

files <- sapply(split(quant, quant$sample), function(part) {
  save(part, name <- tempfile(), row.names = FALSE)
  name
})
scaled <- function(...) tximport::tximport(
  files, "salmon", countsFromAbundance = "lengthScaledTPM", dropInfReps = TRUE,
  importer = read.delim, ...
)$counts
genes <- scaled(tx2gene = quant[1:12, c("Name", "gene")])
save(rbind(scaled(txOut = TRUE), genes), "tximport_results.tsv", col.names = NA)
