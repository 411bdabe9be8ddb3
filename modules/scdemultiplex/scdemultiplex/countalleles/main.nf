process SCDEMULTIPLEX_COUNTALLELES {
    tag "${meta.id}"
    label 'process_medium'

    conda "${moduleDir}/environment.yml"
    container "scdemultiplex.invalid/scdemultiplex:0.4.0"

    input:
    tuple val(meta), path(bam, stageAs: 'bam?/*'), path(index, stageAs: 'bam?/*'), path(cells, stageAs: 'cells/*'), path(variants, stageAs: 'variants/*')

    output:
    tuple val(meta), path("*.alleles"), emit: alleles
    tuple val("${task.process}"), val('scdemultiplex'), eval("scdemultiplex --version | sed 's/.* //'"), emit: versions_scdemultiplex, topic: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = task.ext.prefix ?: "${meta.id}"
    def quoted_prefix = "'" + prefix.toString().replace("'", "'\\''") + "'"
    // Several files are given as the folder that they are staged in.
    def cells_arg = cells instanceof List ? 'cells' : cells
    """
    scdemultiplex count-alleles \\
        ${bam} \\
        --variants ${variants} \\
        --cells ${cells_arg} \\
        --outdir ${quoted_prefix}.alleles \\
        --threads ${task.cpus} \\
        ${args}
    """

    stub:
    def prefix = task.ext.prefix ?: "${meta.id}"
    def quoted_prefix = "'" + prefix.toString().replace("'", "'\\''") + "'"
    """
    mkdir ${quoted_prefix}.alleles
    touch ${quoted_prefix}.alleles/cellSNP.{tag.AD.mtx,tag.DP.mtx,samples.tsv}
    echo "" | gzip > ${quoted_prefix}.alleles/cellSNP.base.vcf.gz
    """
}
