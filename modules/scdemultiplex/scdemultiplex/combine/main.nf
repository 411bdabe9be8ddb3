process SCDEMULTIPLEX_COMBINE {
    tag "${meta.id}"
    label 'process_single'

    conda "${moduleDir}/environment.yml"
    container "scdemultiplex.invalid/scdemultiplex:0.4.0"

    input:
    tuple val(meta), path(results, stageAs: 'results/*'), path(pools, stageAs: 'pools.csv')

    output:
    tuple val(meta), path("*.report.html"), emit: report
    tuple val(meta), path("*.samples.csv"), emit: samples
    tuple val(meta), path("*.pools.csv"), emit: pools
    tuple val(meta), path("*.tags.csv"), emit: tags
    tuple val(meta), path("*.summary.json"), emit: summary
    tuple val(meta), path("*.{h5ad,samples}"), emit: h5ad, optional: true
    tuple val("${task.process}"), val('scdemultiplex'), eval("scdemultiplex --version | sed 's/.* //'"), emit: versions_scdemultiplex, topic: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def input_arg = pools ? "--pools ${pools}" : 'results'
    """
    scdemultiplex combine \\
        ${input_arg} \\
        --outdir . \\
        ${args}
    """

    stub:
    """
    touch project.{report.html,samples.csv,pools.csv,tags.csv,h5ad}
    echo '{"verdict": "pass", "findings": []}' > project.summary.json
    """
}
