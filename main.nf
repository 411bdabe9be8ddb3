#!/usr/bin/env nextflow

include { checkParameters; helpText; isOn } from './subworkflows/local/parameters/main'
include { readPools                       } from './subworkflows/local/pool_sheet/main'
include { DEMULTIPLEX_POOLS               } from './subworkflows/scdemultiplex/demultiplex_pools/main'

workflow {
    if (isOn(params.help)) {
        log.info(helpText())
    }
    else {
        checkParameters(params)
        PIPELINE(readPools(file(params.input.toString(), glob: false)), file(params.outdir.toString(), glob: false))
    }
}

workflow PIPELINE {
    take:
    pools
    outdir

    main:
    ch_sheet = channel.fromList(pools)
    DEMULTIPLEX_POOLS(
        ch_sheet.map { pool -> [pool.meta, pool.counts, pool.samples, pool.cells, pool.cutoffs, pool.initial_calls] },
        ch_sheet.filter { pool -> pool.rna != [] }.map { pool -> [pool.meta, pool.rna] },
    )

    DEMULTIPLEX_POOLS.out.table.subscribe { table -> save(table.getText('UTF-8'), outdir.resolve(table.name)) }
    channel.topic('versions')
        .toList()
        .subscribe { versions -> save(versionsYaml(versions), outdir.resolve('pipeline_info/software_mqc_versions.yml')) }
}

def versionsYaml(versions) {
    def tools = versions.collect { process, tool, version -> "${process.tokenize(':').last()}:\n  ${tool}: '${version}'\n" }
    return tools.unique().sort().join('') + "Workflow:\n  Nextflow: '${nextflow.version}'\n  ${workflow.manifest.name}: '${workflow.manifest.version}'\n"
}

def save(text, path) {
    path.parent.mkdirs()
    path.setText(text.toString(), 'UTF-8')
}
