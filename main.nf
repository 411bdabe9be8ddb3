#!/usr/bin/env nextflow

include { checkParameters; givenFile; helpText; isOn                    } from './subworkflows/local/parameters/main'
include { READ_SHEET                                                    } from './subworkflows/local/pool_sheet/main'
include { FAIL_ON; removeStalePool; removeUnwritten; save; versionsYaml } from './subworkflows/local/publishing/main'
include { DEMULTIPLEX_POOLS                                             } from './subworkflows/scdemultiplex/demultiplex_pools/main'
include { readJson                                                      } from './subworkflows/scdemultiplex/demultiplex_pools/json'

workflow {
    if (isOn(params.help)) {
        log.info(helpText())
    }
    else {
        checkParameters(params)
        def vcfs = ['variants', 'known_donors'].findAll { name -> params[name] }.collectEntries { name -> [name, givenFile(name, params[name])] }
        READ_SHEET(givenFile('input', params.input), vcfs)
        PIPELINE(READ_SHEET.out, file(params.outdir.toString(), glob: false))
    }
}

workflow PIPELINE {
    take:
    pools
    outdir

    main:
    ch_sheet = pools.flatMap { all ->
        if (params.h5ad && isOn(params.skip_rna) && !all.any { pool -> pool.containsKey('rna') }) {
            error("With --skip_rna, --h5ad needs each pool's matrix in the sheet's column 'rna'.")
        }
        if (params.method && params.method != 'joint' && all.any { pool -> pool.containsKey('genetics') }) {
            error("Genetics need the default method. Leave out --method, or the pools' BAM files and genetics.")
        }
        all
    }
    DEMULTIPLEX_POOLS(
        ch_sheet.map { pool -> [pool.meta] + ['counts', 'samples', 'cells', 'cutoffs', 'initial_calls', 'genetics', 'variants', 'known_donors', 'compare'].collect { column -> pool.getOrDefault(column, []) } },
        ch_sheet.map { pool -> [pool.meta + [project_h5ad: params.h5ad != null], pool.getOrDefault('rna', []), pool.getOrDefault('vdj', [])] },
    )
    def results = DEMULTIPLEX_POOLS.out

    channel.topic('versions')
        .toList()
        .subscribe { versions -> save(versionsYaml(versions), outdir.resolve('pipeline_info/software_mqc_versions.yml')) }

    results.calls
        .mix(results.report, results.donors, results.genotypes, results.split, results.vdj, results.exports.transpose())
        .map { meta, path -> [meta.id, path] }
        .groupTuple()
        .subscribe { id, written -> removeStalePool(outdir.resolve(id), written.find { path -> path.name.endsWith('.calls.csv') }, written) }
    results.project_summary
        .join(results.project_h5ad, remainder: true)
        .subscribe { _meta, _json, h5ad ->
            removeUnwritten(outdir, 'project', ['h5ad', 'samples'], h5ad ? [h5ad] : [])
            if (params.h5ad && !h5ad) {
                log.warn("--h5ad wrote nothing, as no pool with a result has genes. Name each pool's matrix in the sheet's column 'rna'.")
            }
        }
    def pages = []
    results.project_report.subscribe { _meta, html -> pages << outdir.resolve(html.name) }
    workflow.onComplete { pages.each { page -> log.info("The project's page is ${page.toUriString()}") } }

    FAIL_ON(
        results.project_summary
            .map { _meta, json -> readJson(json).verdict }
            .filter { verdict -> params.fail_on && verdict in ['fail', params.fail_on] }
    )
}
