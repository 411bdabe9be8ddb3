// It has no stub, since a stub run needs the sheet's pools too.
process SCDEMULTIPLEX_SHEET {
    label 'process_single'

    conda "${moduleDir}/environment.yml"
    container "scdemultiplex.invalid/scdemultiplex:0.4.0"

    input:
    path sheet, stageAs: 'sheet/*'

    output:
    path 'pools.json'

    script:
    """
    scdemultiplex sheet ${sheet} > pools.json
    """
}
